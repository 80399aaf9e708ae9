"""Methods that leave every pretrained weight as it is: `probe`, and `expert`, which joins one to a base."""
