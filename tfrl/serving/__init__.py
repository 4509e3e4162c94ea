"""A server for SavedModels that speaks TensorFlow Serving's REST and gRPC protocol."""
