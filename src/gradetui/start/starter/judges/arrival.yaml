# A Python grader as the judge. It needs no key, and is calibrated like any other.
name: arrival
python: graders/arrival.py
