package protocol_test

import (
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/protocol"
	"github.com/liftoff/liftoff/internal/remoting"
)

var _ = Describe("A signature", func() {
	It("is the one that Java made, in every recorded request", func() {
		for _, r := range recordings(func(r recording) bool { return r.Fields.Get(protocol.FieldSignature) != "" }) {
			secret := "example-secret-key"
			if strings.HasPrefix(r.name, "acl-refused-signature") {
				Expect(protocol.Verify(r.Frame, secret)).To(BeFalse(), r.name)
				secret = "wrong-secret-key"
			}
			Expect(protocol.Verify(r.Frame, secret)).To(BeTrue(), r.name)

			ours := remoting.Frame{
				Fields: without(r.Fields, protocol.FieldAccessKey, protocol.FieldSecurityToken, protocol.FieldSignature),
				Body:   r.Body,
			}
			protocol.Sign(&ours, "example-access-key", secret, r.Fields.Get(protocol.FieldSecurityToken))
			Expect(ours.Fields.Map()).To(Equal(r.Fields.Map()), r.name)
		}
	})

	It("replaces an earlier one, and its token, without touching the old fields", func() {
		f := remoting.Frame{Fields: fieldsOf("b", "T", "a", "G"), Body: []byte("hi")}
		protocol.Sign(&f, "old", "old", "old")
		shared, snapshot := f.Fields, slices.Clone(f.Fields)

		protocol.Sign(&f, "ak", "sk", "")
		Expect(f.Fields).To(ConsistOf(fieldsOf("a", "G", "b", "T", "AccessKey", "ak", "Signature", "8N8/iihjYSaHs2FGrj1eP/Rrqsk=")))
		Expect(shared).To(Equal(snapshot))
	})

	It("covers a body that is sent in pieces", func() {
		f := remoting.Frame{Fields: fieldsOf("b", "T"), Body: []byte("one "), Pieces: [][]byte{[]byte("two "), []byte("three")}}
		protocol.Sign(&f, "ak", "sk", "")
		sent, err := f.Append(nil)
		Expect(err).NotTo(HaveOccurred())
		received, err := remoting.Decode(sent)
		Expect(err).NotTo(HaveOccurred())
		Expect(received.Body).To(BeEquivalentTo("one two three"))
		Expect(protocol.Verify(received, "sk")).To(BeTrue())
	})

	DescribeTable("does not verify",
		func(tamper func(*remoting.Frame)) {
			f := request("acl-send-json", protocol.SendMessageV2).Frame
			tamper(f)
			Expect(protocol.Verify(f, "example-secret-key")).To(BeFalse())
		},
		Entry("with another body", func(f *remoting.Frame) { f.Body = []byte("other") }),
		Entry("with a field overridden", func(f *remoting.Frame) { f.Fields.Add("b", "Other") }),
		Entry("when it is missing", func(f *remoting.Frame) { f.Fields = without(f.Fields, protocol.FieldSignature) }),
	)
})
