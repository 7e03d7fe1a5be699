//go:build interop

package interop

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/schemas"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go/transport/http/protocol/awsjson"
)

const (
	testRegion = "us-east-1"
	// patience bounds every wait. Only a failing test waits this long.
	patience = 3 * time.Minute
)

var (
	scratchDir  string // lasts for the whole run
	stopServers = make(chan struct{})
	serversUp   sync.WaitGroup

	startMoto = sync.OnceValues(func() (*server, error) {
		return startServer("moto_server", "-H", "127.0.0.1", "-p")
	})
	startLocalSQS = sync.OnceValues(func() (*server, error) {
		return startServer("local-aws-sqs")
	})
)

func TestMain(m *testing.M) {
	// Under nohup, children would inherit an ignored SIGHUP. One that is caught
	// here reaches them with its default action.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	var err error
	if scratchDir, err = os.MkdirTemp("", "sqsward-interop"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	close(stopServers)
	serversUp.Wait()
	_ = os.RemoveAll(scratchDir)
	os.Exit(code)
}

// server stands in for AWS on a loopback port. All tests share it, so each
// names what it creates with uniqueName.
type server struct {
	URL string
}

// moto has SQS without move tasks, CloudWatch, SNS, S3, DynamoDB and CloudFormation.
func moto(t *testing.T) *server {
	t.Helper()
	return must(t, startMoto)
}

// localSQS is local-aws-sqs: SQS alone, with move tasks.
func localSQS(t *testing.T) *server {
	t.Helper()
	return must(t, startLocalSQS)
}

// awsConfig reaches the server, for any service: s3.NewFromConfig(s.awsConfig()).
func (s *server) awsConfig() aws.Config {
	return aws.Config{
		Region:       testRegion,
		BaseEndpoint: &s.URL,
		Credentials:  credentials.NewStaticCredentialsProvider("test", "test", ""),
	}
}

func (s *server) sqs() *sqs.Client { return sqs.NewFromConfig(s.awsConfig()) }

// cloudWatch speaks JSON, because moto does not read the SDK's CBOR.
func (s *server) cloudWatch() *cloudwatch.Client {
	return cloudwatch.NewFromConfig(s.awsConfig(), func(o *cloudwatch.Options) {
		o.Protocol = awsjson.New10(schemas.GraniteServiceVersion20100801)
	})
}

// startServer runs a program with a free port as its last argument, and keeps
// it running until the last test has ended.
func startServer(name string, args ...string) (*server, error) {
	path, err := findProgram(name)
	if err != nil {
		return nil, err
	}
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, append(args, strconv.Itoa(address.Port))...)
	cmd.Env = append(os.Environ(), loopbackOnly("http://"+address.String())...)
	p, err := startProcess(cmd)
	if err != nil {
		return nil, err
	}
	serversUp.Go(func() {
		<-stopServers
		p.kill()
	})
	for deadline := time.Now().Add(patience); p.running() && time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if conn, err := net.DialTCP("tcp", nil, address); err == nil {
			return &server{URL: "http://" + address.String()}, conn.Close()
		}
	}
	return nil, fmt.Errorf("%s did not start listening on %s:\n%s", name, address, p.output())
}

// program finds a tool such as cfn-lint or chromium. A missing one fails the
// test, as a skip would let CI pass having checked nothing.
func program(t *testing.T, name string) string {
	t.Helper()
	return must(t, func() (string, error) { return findProgram(name) })
}

func findProgram(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%w; run these tests with scripts/interop, which installs it", err)
	}
	return path, nil
}

func freeAddress() (*net.TCPAddr, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, fmt.Errorf("find a free port: %w", err)
	}
	return listener.Addr().(*net.TCPAddr), listener.Close()
}

// loopbackOnly is the environment that keeps an AWS client on endpoint.
func loopbackOnly(endpoint string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + endpoint,
		"AWS_REGION=" + testRegion,
		"AWS_ACCESS_KEY_ID=test",
		"AWS_SECRET_ACCESS_KEY=test",
		"AWS_EC2_METADATA_DISABLED=true",
	}
}

func must[T any](t *testing.T, get func() (T, error)) T {
	t.Helper()
	value, err := get()
	if err != nil {
		t.Fatal(err)
	}
	return value
}
