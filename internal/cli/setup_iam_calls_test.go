package cli

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/sqsward/sqsward/internal/emulator"
)

const (
	policyScope = ":" + emulator.Region + ":" + emulator.Account + ":"
	policyKey   = "arn:aws:kms" + policyScope + "key/1234"
)

// cannedServices answers for DynamoDB, KMS and S3, which the emulator lacks, just
// well enough for a command to go on. It holds them to the emulator's policies.
type cannedServices struct {
	*emulator.Emulator
	mu       sync.Mutex
	hasTable bool
	items    map[string]json.RawMessage
}

func (c *cannedServices) Do(r *http.Request) (*http.Response, error) {
	_, credential, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	scope := strings.Split(credential, "/")
	caller, service := scope[0], scope[3]
	allows := func(action, resource string) bool {
		return c.Allows(caller, emulator.Permission{Action: service + ":" + action, Resource: resource})
	}
	var status int
	var body string
	switch service {
	case "s3":
		status, body = cannedObject(r, allows)
	case "dynamodb", "kms":
		status, body = c.cannedJSON(r, allows)
	default:
		return c.AWSConfig().HTTPClient.Do(r)
	}
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body)), ContentLength: int64(len(body)), Request: r}, nil
}

// cannedObject has every object but those named "expired".
func cannedObject(r *http.Request, allows func(action, resource string) bool) (status int, body string) {
	bucket, key, _ := strings.Cut(r.URL.Path[1:], "/")
	switch {
	case !allows("GetObject", "arn:aws:s3:::"+bucket+"/"+key):
	case key != "expired":
		return http.StatusOK, "payload"
	case allows("ListBucket", "arn:aws:s3:::"+bucket):
		return http.StatusNotFound, "<Error><Code>NoSuchKey</Code></Error>"
	}
	return http.StatusForbidden, "<Error><Code>AccessDenied</Code></Error>"
}

func (c *cannedServices) cannedJSON(r *http.Request, allows func(action, resource string) bool) (status int, body string) {
	_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	var in struct {
		KeyID, TableName string
		RequestItems     map[string]cannedKeys
		Key, Item        map[string]json.RawMessage
	}
	if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
		return http.StatusBadRequest, err.Error()
	}
	resource := in.KeyID
	if resource == "" {
		resource = "arn:aws:dynamodb" + policyScope + "table/" + in.TableName + strings.Join(slices.Collect(maps.Keys(in.RequestItems)), "")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case !allows(operation, resource):
		return http.StatusBadRequest, `{"__type":"AccessDeniedException"}`
	case operation == "CreateTable":
		c.hasTable = true
	case operation == "DescribeTable" && !c.hasTable:
		return http.StatusBadRequest, `{"__type":"ResourceNotFoundException"}`
	case operation == "DescribeTable":
		return http.StatusOK, `{"Table":{"TableStatus":"ACTIVE","KeySchema":[{"AttributeName":"pk"}],"AttributeDefinitions":[{"AttributeName":"pk","AttributeType":"S"}]}}`
	case operation == "DescribeKey":
		return http.StatusOK, `{"KeyMetadata":{"KeyState":"Enabled","Arn":"` + policyKey + `"}}`
	case operation == "PutItem": // conditions are not checked
		if c.items == nil {
			c.items = map[string]json.RawMessage{}
		}
		c.items[string(in.Item["pk"])], _ = json.Marshal(in.Item)
	case operation == "BatchGetItem":
		return http.StatusOK, c.batch(in.RequestItems)
	case operation == "GetItem" && c.items[string(in.Key["pk"])] != nil:
		return http.StatusOK, `{"Item":` + string(c.items[string(in.Key["pk"])]) + "}"
	}
	return http.StatusOK, "{}"
}

type cannedKeys struct{ Keys []map[string]json.RawMessage }

func (c *cannedServices) batch(request map[string]cannedKeys) string {
	found := map[string][]json.RawMessage{}
	for table, asked := range request {
		for _, key := range asked.Keys {
			if item := c.items[string(key["pk"])]; item != nil {
				found[table] = append(found[table], item)
			}
		}
	}
	body, _ := json.Marshal(map[string]any{"Responses": found})
	return string(body)
}
