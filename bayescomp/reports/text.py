def evidence_text(o,s): return f"{o.log_evidence} nested {o.nested_log_evidence} {o.calls} {o.diagnostics}"
