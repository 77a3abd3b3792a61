"""Find and map the allowed regions of models beyond the Standard Model."""
