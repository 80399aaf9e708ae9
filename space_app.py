"""The Space's entry point. Pass `detectors=[...]` to choose what visitors may load."""

from foice_eval.app import launch

if __name__ == "__main__":
    launch()
