"""The session file: connecting, migrations, and the tables that features share."""
