"""The inequalities that models hand to `inference`: their faces and their losses."""
