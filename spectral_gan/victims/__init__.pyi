from .blackbox import BlackBox as BlackBox
from .classifiers import SpectralCNN as SpectralCNN
from .classifiers import SpectralMLP as SpectralMLP
from .reference import ReferenceVictim as ReferenceVictim
