package remoting

import (
	"bytes"
	"encoding/json"
)

type jsonHeader struct {
	Code     int               `json:"code"`
	Fields   map[string]string `json:"extFields,omitempty"`
	Flag     int32             `json:"flag"`
	Language string            `json:"language"`
	Opaque   int32             `json:"opaque"`
	Remark   string            `json:"remark,omitempty"`
	Version  int               `json:"version"`
}

func appendJSONHeader(dst []byte, f *Frame) []byte {
	header, _ := json.Marshal(jsonHeader{ // strings and integers always marshal
		Code:     f.Code,
		Fields:   f.Fields.Map(),
		Flag:     f.Flag,
		Language: f.Language.String(),
		Opaque:   f.Opaque,
		Remark:   f.Remark,
		Version:  f.Version,
	})
	return append(dst, header...)
}

func decodeJSONHeader(data []byte, f *Frame) error {
	// No string opens with an escaped quote, so this bounds the work of decoding.
	const mostQuotes = 4*maxFields + 100
	if quotes := bytes.Count(data, []byte(`"`)); quotes > mostQuotes && quotes-bytes.Count(data, []byte(`\"`)) > mostQuotes {
		return errTooManyFields
	}
	err := unmarshalJSONHeader(data, f)
	if len(f.Fields) > maxFields {
		return errTooManyFields
	}
	return err
}

func unmarshalJSONHeader(data []byte, f *Frame) error {
	if scanPlainJSON(string(data), f) {
		return nil
	}
	var h jsonHeader
	if err := json.Unmarshal(data, &h); err != nil {
		return err
	}
	f.Code, f.Language, f.Version = h.Code, languageNamed(h.Language), h.Version
	f.Opaque, f.Flag, f.Remark = h.Opaque, h.Flag, h.Remark
	f.Fields = make(Fields, 0, len(h.Fields))
	for key, value := range h.Fields {
		f.Fields = append(f.Fields, Field{key, value})
	}
	return nil
}
