package failure

import "testing"

func TestWordsAreTheLineThatNamesTheFault(t *testing.T) {
	const traceback = "Traceback (most recent call last):\n  File \"h.py\", line 3, in <module>\n    1 / n\n"
	for _, c := range []struct{ cause, detail, want string }{
		{"exit-1", "starting\n" + traceback + "ZeroDivisionError: division by zero", "ZeroDivisionError: division by zero"},
		{"exit-1", traceback + "KeyError: 'a'\n\nDuring handling…\n\n" + traceback + "ValueError: b\r\nclosing the pool", "ValueError: b"},
		{"exit-1", "/h.js:1\nthrow e\n^\n\nTypeError: x is null\n    at f (/h.js:1:7) {\n  code: 'E'\n}\n\nNode.js v22.1.0", "TypeError: x is null"},
		{"exit-1", "Exception in thread \"main\" a.B: c\n\tat a.b(C.java:1)\nCaused by: d.E: f\n\t... 3 more", "Caused by: d.E: f"},
		{"exit-2", "panic: nil map\n\ngoroutine 1 [running]:\nmain.main()\n\t/m.go:4\nexit status 2", "panic: nil map"},
		{"exit-1", `{"level":"info","msg":"a"}` + "\n" + `{"level":"error","msg":"failed","error":"no such sku"}`, "no such sku"},
		{"no-stock", "[warn] sku 7 is gone\nsqsward-cause: no-stock", "[warn] sku 7 is gone"},
		{"http-500", "{\n \"title\": \"Oops\",\n \"status\": 500,\n \"detail\": \"no rate for GBP\"\n}", "no rate for GBP"},
		{"http-500", `{"timestamp":1,"error":"Internal Server Error","message":"no sku","trace":"java.lang.Ill…`, "no sku"},
		{"http-422", `{"detail":[{"loc":["body","id"],"msg":"Field required"}]}`, "Field required"},
		{"http-400", `{"error":{"code":7,"message":"bad card"}}`, "bad card"},
		{"http-400", "{\n  \"id\": 7\n}", `{ "id": 7 }`},
		{"http-502", "<html>\n<head><title>502 Bad Gateway</title></head>", "502 Bad Gateway"},
		{"http-500", "<!DOCTYPE html>\n<title>Error</title>\n<pre>TypeError: &#39;x&#39;<br> at f</pre>", "TypeError: 'x'"},
		{"http-500", traceback + "KeyError: 'a'", "KeyError: 'a'"},
		{"http-422", "unknown country UK\nsee the docs", "unknown country UK"},
	} {
		if got := (Attempt{Cause: c.cause, Detail: c.detail}).Words(); got != c.want {
			t.Errorf("%q\n got %q\nwant %q", c.detail, got, c.want)
		}
	}
}

func TestFoldIDsKeepsWhatTellsFaultsApart(t *testing.T) {
	for line, want := range map[string]string{
		"KeyError: 'customer'": "KeyError: 'customer'",
		"order 47eb9f0f-abcd-4ff0-b413-372d94467b29 of ann@example.com.": "order # of #.",
		"S3UploadFailedError: 10.0.0.7:443 took 1,200.5 ms":              "S3UploadFailedError: # took # ms",
		"at 2027-01-15T08:00:00.1Z\tcafé 'ord_a1B' failed":               "at # café '#' failed",
	} {
		if got := FoldIDs(line); got != want {
			t.Errorf("%q gives %q, want %q", line, got, want)
		}
	}
}
