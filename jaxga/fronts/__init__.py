"""The geometry of several objectives. `costs` has a row for each member, smaller being better."""
