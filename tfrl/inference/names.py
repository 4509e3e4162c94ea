"""The names in an export that are not those of a space's leaves."""

GREEDY = "serving_default"
SAMPLE = "sample"

STATE = "state"
NEXT_STATE = "next_state"
PREVIOUS_REWARD = "previous_reward"

MODEL_FILE = "saved_model.pb"
LITERT_FILE = "model.tflite"
ONNX_FILE = "model.onnx"
WARM_UP_FILE = "assets.extra/tf_serving_warmup_requests"
METADATA_FILE = "assets.extra/tfrl.json"
