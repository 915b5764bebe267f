# Stands in for a language model, so that the weekly routine runs offline.
name: scripted
python: graders/scripted.py
