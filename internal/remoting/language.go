package remoting

import "slices"

// Language is the language of a frame's sender, by its binary value.
type Language byte

// The languages that this module names.
const (
	Java  Language = 0
	Other Language = 7
	Go    Language = 9
)

var languageNames = [...]string{
	"JAVA", "CPP", "DOTNET", "PYTHON", "DELPHI", "ERLANG", "RUBY",
	"OTHER", "HTTP", "GO", "PHP", "OMS", "RUST", "NODE_JS",
}

// String returns the name that a JSON header uses, "OTHER" if there is none.
func (l Language) String() string {
	if int(l) >= len(languageNames) {
		l = Other
	}
	return languageNames[l]
}

func languageNamed(name string) Language {
	if i := slices.Index(languageNames[:], name); i >= 0 {
		return Language(i)
	}
	return Other
}
