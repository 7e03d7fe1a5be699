package awsenv

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
)

func TestARoleIsNeverAssumedAtAWSForALoopbackServer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>assumed</AccessKeyId><SecretAccessKey>test</SecretAccessKey>",
			"<SessionToken>test</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>")
	}))
	defer server.Close()
	// No host of AWS can be made from this Region, so not even a failing test dials one.
	const nowhere = "no region"
	for name, c := range map[string]struct {
		variables                        []string
		option, profile, region, wantKey string
	}{
		"the variable":             {variables: []string{"AWS_ENDPOINT_URL"}, region: nowhere, wantKey: "test"},
		"the variable, and MFA":    {variables: []string{"AWS_ENDPOINT_URL"}, profile: "mfa_serial=phone", region: nowhere, wantKey: "test"},
		"the variable and option":  {variables: []string{"AWS_ENDPOINT_URL"}, option: server.URL, region: nowhere, wantKey: "test"},
		"the profile's endpoint":   {profile: "endpoint_url=" + server.URL, region: nowhere, wantKey: "test"},
		"an endpoint for STS, too": {variables: []string{"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_STS"}, region: localRegion, wantKey: "assumed"},
	} {
		t.Run(name, func(t *testing.T) {
			isolate(t)
			for _, variable := range c.variables {
				t.Setenv(variable, server.URL)
			}
			profiles := "[profile own]\naws_access_key_id=own\naws_secret_access_key=test\n" +
				"[profile prod]\nsource_profile=own\nrole_arn=arn:aws:iam::000000000000:role/oncall\n" + c.profile
			if err := os.WriteFile(os.Getenv("AWS_CONFIG_FILE"), []byte(profiles), 0o600); err != nil {
				t.Fatal(err)
			}
			cfg, err := Load(t.Context(), Options{Profile: "prod", Region: c.region, EndpointURL: c.option})
			if err != nil {
				t.Fatal(err)
			}
			if got, err := cfg.Credentials.Retrieve(t.Context()); err != nil || got.AccessKeyID != c.wantKey {
				t.Errorf("signs as %q (%v), want %q", got.AccessKeyID, err, c.wantKey)
			}
		})
	}
}
