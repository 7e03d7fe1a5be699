package traits

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// order has 30 fields: ids, times, and others with 2 to 125 values.
func order(random *rand.Rand, n int) map[string]any {
	at := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(n) * time.Minute)
	fields := map[string]any{
		"order": n, "uuid": fmt.Sprintf("%08x-%04x-4000-8000-%012x", random.Uint32(), n, random.Uint32()), "batch": fmt.Sprintf("%032x", n/500),
		"at": at.Format(time.RFC3339), "day": at.Format(time.DateOnly), "hour": at.Truncate(6 * time.Hour).Unix(),
		"country": []string{"DE", "FR", "ES"}[random.IntN(3)],
	}
	for i := len(fields); i < 30; i++ {
		fields[fmt.Sprint("f", i)] = random.IntN(2 + (i-7)*(i-7)/4)
	}
	return fields
}

func (c *Counter) addJSON(group string, fields map[string]any) {
	body, _ := json.Marshal(fields)
	c.Add(group, string(body), nil, false)
}

func wantTraits(t *testing.T, got []Trait, want ...string) {
	t.Helper()
	var words []string
	for _, trait := range got {
		words = append(words, trait.String())
	}
	if !slices.Equal(words, want) {
		t.Errorf("got %q, want %q", words, want)
	}
}

// The group arrives together, so its ids and times set it apart as well as the planted field does.
func TestAPlantedFieldIsFoundAndNoIDOrTime(t *testing.T) {
	c, random := &Counter{}, rand.New(rand.NewPCG(1, 2))
	for n := range 10_000 {
		fields, group := order(random, n), "rest"
		if n >= 9500 {
			group = "planted"
		}
		if group == "planted" || n%50 == 0 {
			fields["country"] = "UK"
		}
		c.addJSON(group, fields)
	}
	wantTraits(t, c.Of("planted"), "country is UK in 100% of these, and in 2% of the rest")
}

func TestNothingIsNamedWhenFailuresAreRandom(t *testing.T) {
	for seed, letters := range []int{30, 40, 60, 100, 100, 300, 300, 1000, 10_000} {
		c, random := &Counter{}, rand.New(rand.NewPCG(uint64(seed), 3))
		for n := range letters {
			c.addJSON(fmt.Sprint(int(3*random.ExpFloat64())), order(random, n)) // groups of every size
		}
		for group := range c.groups {
			wantTraits(t, c.Of(group))
		}
	}
}

func TestWithNothingToCompareTheSharedValuesAreNamed(t *testing.T) {
	c := &Counter{}
	for n := range 20 {
		c.Add("only", fmt.Sprintf(`{"id":%d,"kind":"big refund","odd":%t,"day":"2027-01-01"}`, n, n%2 == 1), map[string]string{"x-tenant": "acme"}, false)
	}
	wantTraits(t, c.Of("only"), "the attribute x-tenant is acme in all of these", `kind is "big refund" in all of these`)
}

func TestMissingFieldsAndElementsOfLists(t *testing.T) {
	c := &Counter{}
	for n := range 400 {
		c.Add("rest", `{"to":{"city":"Leipzig"},"items":[{"sku":"A"}]}`, nil, false)
		if n < 20 {
			c.Add("odd", `{"items":[{"sku":"A"},{"sku":"B"},{"sku":"B"}]}`, nil, false)
		}
	}
	c.Add("rest", "not JSON", nil, false)
	wantTraits(t, c.Of("odd"), "items[].sku is B in 100% of these, and in 0% of the rest", "to is missing in 100% of these, and in under 1% of the rest")
}
