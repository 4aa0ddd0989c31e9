"""What S3-Rec needs and offers."""

from models.algorithms.interface import Model
from models.algorithms.s3rec.config import S3RecConfig

S3REC = Model(
    name="s3rec",
    package=__package__,
    config=S3RecConfig,
    reads="history",
    trained="if_time",
    cost=5,
    features=("s3rec.gap_to_top",),
)
