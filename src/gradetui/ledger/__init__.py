"""The committed evidence on judges, and the pure rules that say where a judge stands."""
