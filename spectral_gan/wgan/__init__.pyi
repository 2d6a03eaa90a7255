from .train_step import GanState as GanState
from .train_step import wgan as wgan
