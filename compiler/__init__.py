"""From a plain spec to masked code. Nothing here is trusted to be secure: see maskc.verify."""
