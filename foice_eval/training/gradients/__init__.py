"""Methods that change a network's weights, on the `Trainer`: `plain` and `retain`."""
