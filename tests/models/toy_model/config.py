from models.core.config import ModelConfig


class ToyConfig(ModelConfig):
    smoothing: float = 1.0  # added to every pair's count
