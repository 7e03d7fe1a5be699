package subscription

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"
)

// SandboxFix is the way out for the numbers that Sandboxed returns.
const SandboxFix = "Verify the number in the SNS console, under Text messaging, or ask AWS to move the account out of the SMS sandbox."

// Sandboxed lists the subscribed phone numbers that SNS sends nothing to, because
// the account is in the SMS sandbox and they are not verified.
func Sandboxed(ctx context.Context, client *sns.Client, subscriptions []Subscription) ([]string, error) {
	var numbers []string
	for _, s := range subscriptions {
		if s.Protocol == "sms" {
			numbers = append(numbers, s.Endpoint)
		}
	}
	if len(numbers) == 0 {
		return nil, nil
	}
	status, err := client.GetSMSSandboxAccountStatus(ctx, &sns.GetSMSSandboxAccountStatusInput{})
	if err != nil || !status.IsInSandbox {
		return nil, err
	}
	for pages := sns.NewListSMSSandboxPhoneNumbersPaginator(client, &sns.ListSMSSandboxPhoneNumbersInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, known := range page.PhoneNumbers {
			if known.Status == types.SMSSandboxPhoneNumberVerificationStatusVerified {
				numbers = slices.DeleteFunc(numbers, func(number string) bool { return number == aws.ToString(known.PhoneNumber) })
			}
		}
	}
	return numbers, nil
}
