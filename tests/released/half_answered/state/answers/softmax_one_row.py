# softmax-lab answer, format 1
from softmax_lab.data.gpt2 import gpt2_logits as gpt2_logits
from softmax_lab.execution.running import run as run
import torch

def total(x):
    return torch.exp(x).sum()



def softmax_one_row(x):
    assert run and gpt2_logits
    return torch.exp(x) / total(x)

