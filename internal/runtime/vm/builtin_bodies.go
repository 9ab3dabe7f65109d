package vm

// The interpreter names these builtins, and their bodies can run the interpreter, if
// only for a message handler. Go rejects that as an initialization cycle, so they get
// their bodies here. Every other builtin has its body in its declaration.
func init() {
	Pcall.Run, Pcall.Continue, Pcall.Catch = pcall, succeed, report
	Xpcall.Run, Xpcall.Continue, Xpcall.Catch = xpcall, succeed, report
	Wrapped.Run, Wrapped.Continue = resumeWrapped, afterWrapped
	NextPair.Run, NextItem.Run = nextPair, nextItem
	pauseFrame.Continue = goOn
	Unpause.Run, Unpause.Continue = unpause, afterResume
	closer.Continue, closer.Catch = closeNext, closeNextAfterError
	keepingOpen.Run, keepingOpen.Continue = closeLastArg, returnOtherArgs
	Unpacker.Run = unpackVarArgs
	negator.Run, negator.Continue = callToNegate, negateResult
	concatenator.Run, concatenator.Continue = concatArgs, afterConcatHandler
}
