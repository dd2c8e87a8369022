"""Run a shipped network."""

from pathlib import Path

import numpy as np
import onnxruntime


class Network:
    """From one row of inputs per residue to one row of outputs, on one thread."""

    def __init__(self, path: Path) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return self._session.run(None, {"inputs": inputs[None].astype(np.float32)})[0][0]
