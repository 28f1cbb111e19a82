package reconcile

import "testing"

// Stored ids, provider keys and digests rest on these derivations, so the values never change.
func TestDerivationsAreFrozen(t *testing.T) {
	secret := Secret("0123456789abcdef0123456789abcdef")
	id := secret.OperationID("return-8841/refund")
	request := Request{Intent: Intent{
		Action: "refund", Provider: "shop", Subject: "ch_31",
		Params: []byte(`{"charge":"ch_31","amount":4800,"tags":["é",1.50,null,true]}`), Amount: &Amount{Number: "48.00", Currency: "EUR"},
	}}
	digests, err := request.digests(secret, DefaultPolicy())
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, got, want string }{
		{"id", id, "op_7mwgkdxxc2iwc2vllcopgjtqoy"},
		{"first provider key", secret.ProviderKey(id, 0), "010402c9-a898-4bd0-8418-05f6de56324e"},
		{"second provider key", secret.ProviderKey(id, 1), "bbf34f04-5acb-4fdf-b32f-4a343f9d7c39"},
		{"text digest", secret.Digest("ch_31"), "ldatynuqvai5grwilq7vrita5u"},
		{"claim", secret.ObjectKey("shop", "refund", "", "re_1"), "ni6rys3q5otpzwjsydwsm4qqca"},
		{"intent", digests.Intent, "etgaukqrmotzs4vsjsaigckova"},
	} {
		if c.got != c.want {
			t.Errorf("%s = %s, want %s", c.name, c.got, c.want)
		}
	}
}

func TestDerivedPartsCannotRunTogether(t *testing.T) {
	secret := Secret("s")
	if secret.ObjectKey("a", "bc", "", "d") == secret.ObjectKey("ab", "c", "", "d") {
		t.Error("two different objects share one claim")
	}
	if secret.OperationID("k") == Secret("t").OperationID("k") {
		t.Error("two installations share an id")
	}
}
