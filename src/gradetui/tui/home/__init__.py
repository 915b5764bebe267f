"""The home screen: the sessions of a project, and what can be done with each."""
