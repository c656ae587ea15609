# softmax-lab answer, format 1

def row_sums(x):
    return x.sum(dim=1, keepdim=True)

