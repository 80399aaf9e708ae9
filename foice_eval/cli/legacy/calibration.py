"""`calibrate`."""

from typing import Any

import foice_eval

from ...detectors.calibrated import read_combined
from ...detectors.protocol import calibration_origin
from ..terminal import say, show_json


def calibrate(json: bool = False, **options: Any) -> None:
    folder = foice_eval.calibrate(**options)
    record = read_combined(folder)
    if json:
        show_json(record)
        return
    calibration = record["calibration"]
    terms = " + ".join(f"{member['scale']:.3g} x {member['name']}" for member in record["members"])
    say(f"Log-odds of fake = {terms} {sum(member['offset'] for member in record['members']):+.3g}")
    say(f"The threshold is {calibration['threshold']:.3g}, {calibration_origin(calibration)}.")
    say(f"The detector is in {folder}.")
