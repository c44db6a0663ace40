"""Lists the named choices of options, and the defaults and limits that several folders share."""

from typing import Literal, get_args

from ..errors import require

Target = Literal["ratio", "pmi", "ppmi", "mstar"]
Order = Literal["value", "magnitude"]
ProtocolName = Literal["nearest", "cosadd", "cosmul"]
# cosavg needs to know the pairs behind the questions, which their words tell.
WordProtocol = Literal[ProtocolName, "cosavg"]
OptimizerName = Literal[
    "lbfgs", "adam", "sgd", "adamw", "nadam", "radam", "amsgrad", "adagrad", "rmsprop", "lion", "cg"
]
Casing = Literal["default", "turkish"]
Start = Literal["random", "spectral"]
# The shorter a run, the more of its speed it gives up for a program that compiles sooner.
RunLength = Literal["tiny", "short", "long"]
TARGETS: tuple[Target, ...] = get_args(Target)
ORDERS: tuple[Order, ...] = get_args(Order)
PROTOCOLS: tuple[ProtocolName, ...] = get_args(ProtocolName)
OPTIMIZERS: tuple[OptimizerName, ...] = get_args(OptimizerName)
# These find their own step size.
RATELESS = ("lbfgs", "cg")
STARTS: tuple[Start, ...] = get_args(Start)
# Counts have zeros, so their PMI is log(M + ε) with this ε by default.
TEXT_EPSILON = 0.01
MAX_PAIRS = 10**15


def check_takes_rate(optimizer: object) -> None:
    require(isinstance(optimizer, str), "An Optax optimiser carries its own learning rate.")
    require(
        optimizer not in RATELESS,
        f"{optimizer} finds its own step size. Drop the learning rate, or use adam.",
    )
