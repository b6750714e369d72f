"""Problems with known evidences, and the commands that measure accuracy and speed on them."""
