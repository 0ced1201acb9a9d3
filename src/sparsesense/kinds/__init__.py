"""Kinds of quantity. All behaviour that depends on the kind is a method of `Kind`."""

from sparsesense.kinds.amount import Amount
from sparsesense.kinds.angle import Angle
from sparsesense.kinds.decibel import Decibel
from sparsesense.kinds.level import Kind, Percent, Positive
from sparsesense.kinds.state import State
from sparsesense.kinds.total import Total

KINDS = {
    kind.name: kind() for kind in (Kind, Positive, Percent, Amount, Total, Angle, State, Decibel)
}
