package cli

import "testing"

func TestAConsoleForOtherMachinesNeedsAToken(t *testing.T) {
	for listen, refused := range map[string]bool{"127.0.0.1:1": false, "[::1]:1": false, "8474": false, ":1": true, "0.0.0.0:1": true, "[::]:1": true, "192.0.2.1:1": true} {
		without, with := consoleFlags{listen: listen}, consoleFlags{listen: listen, tokenFile: "token"}
		if (without.checkListen() != nil) != refused || with.checkListen() != nil {
			t.Errorf("--listen %s: got %v, and with a token %v", listen, without.checkListen(), with.checkListen())
		}
	}
	for address, refused := range map[string]bool{
		"http://localhost:9000/ops/sqs/": false, "http://127.0.0.1": false, "https://ops.example.com": true,
		"localhost/ops": true, "http://localhost/a b": true, "http://localhost/../a": true, "http://localhost/?a=b": true,
	} {
		if _, err := (&consoleFlags{url: address}).publicURL(); (err != nil) != refused {
			t.Errorf("--url %s: got %v", address, err)
		}
	}
}
