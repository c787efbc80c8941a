"""Worker processes that train one network together, over torch.distributed."""
