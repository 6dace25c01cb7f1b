package main

import v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"

// loosenQuantities admits "cpu: 0.5" without quotes, as a pod does. No schema type
// is both a number and a string, so the operator checks the roles' quantities.
func loosenQuantities(root *schema) {
	for _, role := range v1.Roles() {
		resources := root.Properties["spec"].Properties[string(role)].Properties["resources"]
		for _, name := range []string{"requests", "limits"} {
			resources.Properties[name] = schema{
				Type:                   "object",
				Description:            resources.Properties[name].Description,
				XPreserveUnknownFields: new(true),
			}
		}
	}
}
