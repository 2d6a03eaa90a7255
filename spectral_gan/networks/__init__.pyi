from .gan import ConvolutionalCritic as ConvolutionalCritic
from .gan import ConvolutionalGenerator as ConvolutionalGenerator
from .gan import DenseCritic as DenseCritic
from .gan import DenseGenerator as DenseGenerator
