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

const cborType, jsonType = "application/cbor", "application/x-amz-json-1.0"

func TestServerWithoutCBORIsAskedInJSONFromThenOn(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusInternalServerError} {
		client, sent := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Content-Type") != jsonType {
				w.WriteHeader(status)
				return
			}
			fmt.Fprint(w, `{"MetricAlarms":[{"AlarmName":"a"}]}`)
		})
		for range 2 {
			out, err := client.DescribeAlarms(t.Context(), &cloudwatch.DescribeAlarmsInput{})
			if err != nil || len(out.MetricAlarms) != 1 {
				t.Fatalf("after %d: got %+v, %v", status, out, err)
			}
		}
		if want := []string{cborType, jsonType, jsonType}; !slices.Equal(*sent, want) {
			t.Errorf("after %d: sent %v, want %v", status, *sent, want)
		}
	}
}

func TestErrorInCBORIsNotRepeatedInJSON(t *testing.T) {
	client, sent := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Smithy-Protocol", "rpc-v2-cbor")
		w.WriteHeader(http.StatusNotFound)
	})
	if _, err := client.DescribeAlarms(t.Context(), &cloudwatch.DescribeAlarmsInput{}); err == nil {
		t.Error("a 404 was taken for success")
	}
	if want := []string{cborType}; !slices.Equal(*sent, want) {
		t.Errorf("sent %v, want %v", *sent, want)
	}
}
