package snssim

import (
	"net/url"
	"strconv"

	"github.com/sqsward/sqsward/internal/emulator/wire"
)

// EnterSMSSandbox puts the account in the SMS sandbox, with these numbers verified.
func (s *Service) EnterSMSSandbox(verified []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inSandbox, s.verified = true, verified
}

func (s *Service) sandboxStatus(*wire.Request, url.Values) ([]wire.XML, *wire.Error) {
	return []wire.XML{wire.Text("IsInSandbox", strconv.FormatBool(s.inSandbox))}, nil
}

func (s *Service) sandboxNumbers(*wire.Request, url.Values) ([]wire.XML, *wire.Error) {
	var members []wire.XML
	for _, number := range s.verified {
		members = append(members, wire.Element("member", wire.Text("PhoneNumber", number), wire.Text("Status", "Verified")))
	}
	return []wire.XML{wire.Element("PhoneNumbers", members...)}, nil
}
