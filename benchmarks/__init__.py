"""jaxga beside its peers. Run these from a checkout, with nothing else busy on the machine."""
