"""How far reasonable changes to the priors move a comparison."""
