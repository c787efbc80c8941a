"""`uttt train --algorithm ppo`: MaskablePPO against given opponents."""
