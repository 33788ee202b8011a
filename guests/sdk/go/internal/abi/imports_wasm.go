// Code generated from wit/ by tests/e2e/go_imports.rs. DO NOT EDIT.

package abi

func invoke(function string, w []uint32) uint64 {
	switch function {
	case "kube.get":
		kube_get(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11])
	case "kube.list":
		kube_list(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9])
	case "kube.create":
		kube_create(w[0], w[1], w[2], w[3], w[4])
	case "kube.apply":
		kube_apply(w[0], w[1], w[2], w[3], w[4])
	case "kube.apply-all":
		kube_apply_all(w[0], w[1], w[2], w[3], w[4])
	case "kube.patch":
		kube_patch(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12], w[13])
	case "kube.delete":
		kube_delete(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11])
	case "kube.owns":
		kube_owns(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11])
	case "kube.server-version":
		kube_server_version(w[0], w[1], w[2])
	case "kube.serves":
		kube_serves(w[0], w[1], w[2], w[3], w[4], w[5], w[6])
	case "wait.exists":
		wait_exists(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11])
	case "wait.condition":
		wait_condition(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12], w[13], w[14], w[15])
	case "wait.field":
		wait_field(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12], w[13], w[14], w[15])
	case "wait.ready":
		wait_ready(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11])
	case "wait.gone":
		wait_gone(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11])
	case "wait.[static]watch.open":
		wait_static_watch_open(w[0], w[1], w[2], w[3], w[4])
	case "wait.[method]watch.next":
		wait_method_watch_next(w[0], w[1], w[2], w[3])
	case "wait.[resource-drop]watch":
		wait_resource_drop_watch(w[0])
	case "secret.[method]value.is-unchanged":
		return uint64(secret_method_value_is_unchanged(w[0]))
	case "secret.from-input":
		secret_from_input(w[0], w[1], w[2], w[3], w[4])
	case "secret.from-key":
		secret_from_key(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9])
	case "secret.generate":
		secret_generate(w[0], w[1], w[2])
	case "secret.from-bytes":
		secret_from_bytes(w[0], w[1], w[2], w[3], w[4])
	case "secret.create":
		secret_create(w[0], w[1], w[2], w[3], w[4], w[5], w[6])
	case "secret.apply":
		secret_apply(w[0], w[1], w[2], w[3], w[4], w[5], w[6])
	case "secret.metadata":
		secret_metadata(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7])
	case "secret.wait":
		secret_wait(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7])
	case "secret.delete":
		secret_delete(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7])
	case "secret.reveal":
		secret_reveal(w[0], w[1], w[2], w[3])
	case "secret.[resource-drop]value":
		secret_resource_drop_value(w[0])
	case "report.begin-step":
		report_begin_step(w[0], w[1])
	case "report.progress":
		report_progress(w[0], w[1])
	case "report.end-step":
		report_end_step(w[0])
	case "report.log":
		report_log(w[0], w[1], w[2])
	case "report.file":
		report_file(w[0], w[1], w[2], w[3], w[4])
	case "context.namespace":
		context_namespace(w[0])
	case "context.dry-run":
		return uint64(context_dry_run())
	case "context.now":
		return context_now()
	case "files.entries":
		files_entries(w[0])
	case "files.read":
		files_read(w[0], w[1], w[2])
	case "files.documents":
		files_documents(w[0], w[1], w[2], w[3], w[4])
	case "files.parse":
		files_parse(w[0], w[1], w[2], w[3], w[4], w[5], w[6])
	case "plan.open":
		plan_open(w[0], w[1], w[2])
	case "plan.served":
		plan_served(w[0], w[1], w[2])
	case "plan.lookup":
		plan_lookup(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12])
	case "plan.propose":
		plan_propose(w[0], w[1], w[2], w[3], w[4])
	case "plan.apply":
		plan_apply(w[0], w[1], w[2], w[3], w[4])
	case "plan.settle":
		plan_settle(w[0], w[1], w[2], w[3], w[4])
	case "plan.remove":
		plan_remove(w[0], w[1], w[2], w[3])
	case "plan.remove-members":
		plan_remove_members(w[0], w[1], w[2])
	case "pods.evict":
		pods_evict(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7])
	case "pods.log":
		pods_log(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7])
	case "derive.join":
		derive_join(w[0], w[1], w[2], w[3], w[4])
	case "derive.private-key":
		derive_private_key(w[0], w[1], w[2])
	case "derive.public-key":
		derive_public_key(w[0], w[1], w[2], w[3])
	case "derive.certificate":
		derive_certificate(w[0], w[1], w[2], w[3], w[4], w[5], w[6])
	default:
		panic("the contract has no " + function)
	}
	return 0
}

//go:wasmimport kubehost:plugin/kube@1.0.0 get
func kube_get(uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/kube@1.0.0 list
func kube_list(uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/kube@1.0.0 create
func kube_create(uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/kube@1.0.0 apply
func kube_apply(uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/kube@1.0.0 apply-all
func kube_apply_all(uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/kube@1.0.0 patch
func kube_patch(uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/kube@1.0.0 delete
func kube_delete(uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/kube@1.0.0 owns
func kube_owns(uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/kube@1.0.0 server-version
func kube_server_version(uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/kube@1.0.0 serves
func kube_serves(uint32, uint32, uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/wait@1.0.0 exists
func wait_exists(uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/wait@1.0.0 condition
func wait_condition(uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/wait@1.0.0 field
func wait_field(uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/wait@1.0.0 ready
func wait_ready(uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/wait@1.0.0 gone
func wait_gone(uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/wait@1.0.0 [static]watch.open
func wait_static_watch_open(uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/wait@1.0.0 [method]watch.next
func wait_method_watch_next(uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/wait@1.0.0 [resource-drop]watch
func wait_resource_drop_watch(uint32)

//go:wasmimport kubehost:plugin/secret@1.0.0 [method]value.is-unchanged
func secret_method_value_is_unchanged(uint32) uint32

//go:wasmimport kubehost:plugin/secret@1.0.0 from-input
func secret_from_input(uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/secret@1.0.0 from-key
func secret_from_key(uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/secret@1.0.0 generate
func secret_generate(uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/secret@1.0.0 from-bytes
func secret_from_bytes(uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/secret@1.0.0 create
func secret_create(uint32, uint32, uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/secret@1.0.0 apply
func secret_apply(uint32, uint32, uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/secret@1.0.0 metadata
func secret_metadata(uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/secret@1.0.0 wait
func secret_wait(uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/secret@1.0.0 delete
func secret_delete(uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/secret@1.0.0 reveal
func secret_reveal(uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/secret@1.0.0 [resource-drop]value
func secret_resource_drop_value(uint32)

//go:wasmimport kubehost:plugin/report@1.0.0 begin-step
func report_begin_step(uint32, uint32)

//go:wasmimport kubehost:plugin/report@1.0.0 progress
func report_progress(uint32, uint32)

//go:wasmimport kubehost:plugin/report@1.0.0 end-step
func report_end_step(uint32)

//go:wasmimport kubehost:plugin/report@1.0.0 log
func report_log(uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/report@1.0.0 file
func report_file(uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/context@1.0.0 namespace
func context_namespace(uint32)

//go:wasmimport kubehost:plugin/context@1.0.0 dry-run
func context_dry_run() uint32

//go:wasmimport kubehost:plugin/context@1.0.0 now
func context_now() uint64

//go:wasmimport kubehost:plugin/files@1.0.0 entries
func files_entries(uint32)

//go:wasmimport kubehost:plugin/files@1.0.0 read
func files_read(uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/files@1.0.0 documents
func files_documents(uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/files@1.0.0 parse
func files_parse(uint32, uint32, uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/plan@1.0.0 open
func plan_open(uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/plan@1.0.0 served
func plan_served(uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/plan@1.0.0 lookup
func plan_lookup(uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/plan@1.0.0 propose
func plan_propose(uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/plan@1.0.0 apply
func plan_apply(uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/plan@1.0.0 settle
func plan_settle(uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/plan@1.0.0 remove
func plan_remove(uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/plan@1.0.0 remove-members
func plan_remove_members(uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/pods@1.0.0 evict
func pods_evict(uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/pods@1.0.0 log
func pods_log(uint32, uint32, uint32, uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/derive@1.0.0 join
func derive_join(uint32, uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/derive@1.0.0 private-key
func derive_private_key(uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/derive@1.0.0 public-key
func derive_public_key(uint32, uint32, uint32, uint32)

//go:wasmimport kubehost:plugin/derive@1.0.0 certificate
func derive_certificate(uint32, uint32, uint32, uint32, uint32, uint32, uint32)
