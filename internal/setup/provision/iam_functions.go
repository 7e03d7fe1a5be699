package provision

// AllowInvoking lets the operator replay dead letters to these Lambda functions.
func (p *Policies) AllowInvoking(functionARNs ...string) {
	p.Operator.allow("ReplayToFunctions", "lambda:InvokeFunction", functionARNs...)
}
