"""`verify`: from one example of any kernel's call to cases, a verdict and a report."""
