package cwclient

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
)

// serve returns a client of handler, and the content types that it has sent.
func serve(t *testing.T, handler http.HandlerFunc) (*cloudwatch.Client, *[]string) {
	t.Helper()
	var sent []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent = append(sent, r.Header.Get("Content-Type"))
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	return New(aws.Config{
		Region:       "us-east-1",
		BaseEndpoint: &server.URL,
		Credentials:  credentials.NewStaticCredentialsProvider("test", "test", ""),
	}), &sent
}

func TestAServerThatReadsNoCBORIsUnderstood(t *testing.T) {
	client, sent := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"MetricAlarms":[{"AlarmName":"a"}]}`) })
	if all, err := Alarms(t.Context(), client); err != nil || len(all) != 1 || !slices.Equal(*sent, []string{"application/x-amz-json-1.0"}) {
		t.Errorf("sent %v, and got %+v, %v", *sent, all, err)
	}
}
