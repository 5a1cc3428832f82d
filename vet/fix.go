package vet

import (
	"go/ast"
	"go/token"
	"go/types"
	"strconv"

	"golang.org/x/tools/go/analysis"
)

// fixWithUse wraps the function of h in transfer.Use. Adding transfer.Trust would
// be as mechanical, but is a promise that only the author can make.
func (c *checker) fixWithUse(h handoff) []analysis.SuggestedFix {
	if h.argument == nil {
		return nil
	}
	qualifier, edits, ok := c.importTransfer(h.argument.Pos())
	if !ok {
		return nil
	}
	edits = append(edits, insertion(h.argument.Pos(), qualifier+".Use("), insertion(h.argument.End(), ")"))
	return []analysis.SuggestedFix{{Message: "Send a copy of the captures with transfer.Use", TextEdits: edits}}
}

// importTransfer returns the name of package transfer at pos, with the edits that
// import it if the file does not. It fails if something else has that name there.
func (c *checker) importTransfer(pos token.Pos) (name string, edits []analysis.TextEdit, ok bool) {
	lookup := func(name string) types.Object {
		_, object := c.pass.Pkg.Scope().Innermost(pos).LookupParent(name, pos)
		return object
	}
	var last *ast.GenDecl
	for _, file := range c.pass.Files {
		if pos < file.FileStart || pos > file.FileEnd {
			continue
		}
		for _, spec := range file.Imports {
			if imported := c.pass.TypesInfo.PkgNameOf(spec); imported != nil && imported.Imported().Path() == transferPackage {
				return imported.Name(), nil, lookup(imported.Name()) == imported
			}
		}
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.GenDecl); ok && decl.Tok == token.IMPORT {
				last = decl
			}
		}
	}
	if last == nil || lookup("transfer") != nil {
		return "", nil, false
	}
	edit := insertion(last.Pos(), "import "+strconv.Quote(transferPackage)+"\n")
	if last.Rparen.IsValid() {
		edit = insertion(last.Rparen, "\t"+strconv.Quote(transferPackage)+"\n")
	}
	return "transfer", []analysis.TextEdit{edit}, true
}

func insertion(pos token.Pos, text string) analysis.TextEdit {
	return analysis.TextEdit{Pos: pos, End: pos, NewText: []byte(text)}
}
