package remoting_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/liftoff/liftoff/internal/remoting"
	"github.com/liftoff/liftoff/internal/wiretest"
)

var _ = Describe("A frame recorded from RocketMQ", func() {
	encodings := map[string]remoting.Encoding{"JSON": remoting.JSON, "ROCKETMQ": remoting.Binary}
	samples := wiretest.Samples()

	It("decodes to what Java read", func() {
		Expect(samples).To(HaveLen(147))
		for i, s := range samples {
			f, want := must(remoting.Decode(s.Raw)), s.Decoded
			Expect(f).To(And(
				HaveField("Encoding", encodings[want.Encoding]),
				HaveField("Code", want.Code),
				HaveField("Version", want.Version),
				HaveField("Opaque", want.Opaque),
				HaveField("Flag", want.Flag),
				HaveField("Remark", want.Remark),
			), "line %d, %s", i+1, s.Case)
			Expect(f.Language.String()).To(Equal(want.Language), s.Case)
			Expect(f.Fields.Map()).To(Equal(want.Fields), s.Case)
			if want.Messages == nil {
				Expect(f).To(says(want.Body), s.Case)
			}
		}
	})

	It("is encoded as Java encoded it", func() {
		for _, s := range samples {
			f := must(remoting.Decode(s.Raw))
			again := wiretest.Sample{Raw: must(f.Append(nil))}
			if f.Encoding == remoting.Binary {
				Expect(again.Raw).To(Equal(s.Raw), s.Case)
			} else {
				Expect(comparableForm(must(remoting.Decode(again.Raw)))).To(Equal(comparableForm(f)), s.Case)
			}
		}
	})
})

// comparableForm leaves out the order of the fields, which JSON does not keep.
func comparableForm(f *remoting.Frame) string {
	bare := *f
	bare.Fields = nil
	return fmt.Sprintf("%#v %q", bare, f.Fields.Map())
}

var _ = Describe("A frame", func() {
	It("has a JSON header with the names that Java reads", func() {
		f := remoting.Frame{
			Code: 10, Language: remoting.Go, Version: 479, Opaque: 7, Flag: 2, Remark: "r",
			Fields: remoting.Fields{{Key: "i", Value: "a\x01b"}},
		}
		header, _ := wiretest.Sample{Raw: must(f.Append(nil))}.Parts()
		Expect(header).To(MatchJSON(
			`{"code":10,"language":"GO","version":479,"opaque":7,"flag":2,"remark":"r","extFields":{"i":"a\u0001b"}}`))
	})

	It("keeps a code that a binary header cannot hold", func() {
		f := remoting.Frame{Encoding: remoting.Binary, Code: 200050}
		Expect(remoting.Decode(must(f.Append(nil)))).To(HaveField("Code", 200050))
	})

	It("may fill 16 MiB, prefix included, and not a byte more", func() {
		room := remoting.MaxFrameSize - len(must(ofSize(0).Append(nil)))
		Expect(remoting.Decode(must(ofSize(room).Append(nil)))).Error().NotTo(HaveOccurred())

		dst, err := ofSize(room + 1).Append([]byte("kept"))
		Expect(err).To(MatchError(remoting.ErrTooLarge))
		Expect(string(dst[:min(len(dst), 10)])).To(Equal("kept"))
	})

	const fixed = "\x00\x0a\x09\x01\xdf\x00\x00\x00\x01\x00\x00\x00\x00"
	DescribeTable("is malformed",
		func(data []byte) { Expect(remoting.Decode(data)).Error().To(MatchError(remoting.ErrMalformed)) },
		Entry("without a whole prefix", []byte("\x00\x00")),
		Entry("without room for a header's length", []byte("\x00\x00\x00\x03abc")),
		Entry("with a negative length", []byte("\xff\xff\xff\xffabcd")),
		Entry("with fewer bytes than announced", []byte("\x00\x00\x00\x09\x00\x00\x00\x02{}")),
		Entry("with a header longer than itself", []byte("\x00\x00\x00\x06\x00\x00\x00\x03{}")),
		Entry("with an unknown encoding", framed(2, "{}")),
		Entry("with broken JSON", framed(remoting.JSON, "{")),
		Entry("with a binary header cut short", framed(remoting.Binary, fixed[:12])),
		Entry("with a remark past the header's end", framed(remoting.Binary, fixed+"\xff\xff\xff\xff")),
		Entry("with a key and no value", framed(remoting.Binary, fixed+"\x00\x00\x00\x00\x00\x00\x00\x03\x00\x01k")),
	)
})

var _ = Describe("The fields of a header", func() {
	It("give the last value of a repeated key", func() {
		fields := remoting.Fields{{Key: "k", Value: "first"}, {Key: "k", Value: "last"}}
		Expect(fields.Get("k")).To(Equal("last"))
		Expect(fields.Map()).To(Equal(map[string]string{"k": "last"}))
	})

	It("take no empty value", func() {
		var fields remoting.Fields
		fields.Add("k", "")
		Expect(fields).To(BeEmpty())
	})
})
