"""The audit of the appendix: every equation is written once, and that one text is both typeset and evaluated."""
