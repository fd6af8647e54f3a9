"""What variables share within one time step: pairs, their directions, and hidden drivers."""
