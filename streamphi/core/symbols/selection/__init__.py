"""Maps, their Costs, and the choice of the active one."""
