def naive_softmax(x):
    return x.exp() / x.exp().sum(dim=0, keepdim=True)
