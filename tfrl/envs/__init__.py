"""Making and probing one Gymnasium env, vectors of them, and envs written in TensorFlow."""
