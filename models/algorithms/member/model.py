"""What MEMBER needs and offers."""

from models.algorithms.interface import Model
from models.algorithms.member.config import MemberConfig

MEMBER = Model(
    name="member",
    package=__package__,
    config=MemberConfig,
    reads="history",
    trained="if_time",
    cost=5,
    features=("member.gap_to_top",),
)
