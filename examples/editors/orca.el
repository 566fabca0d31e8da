;;; orca.el --- Orca Daemon through eglot  -*- lexical-binding: t -*-

(require 'eglot)

(defclass orca-server (eglot-lsp-server) ())
(add-to-list 'eglot-server-programs '((prog-mode text-mode) orca-server "orca-daemon" "serve"))

(defun orca--run (command &rest arguments)
  (eglot-execute (eglot--current-server-or-lose) (list :command command :arguments (vconcat arguments))))

(defun orca-ask (text)
  "Send TEXT to Orca, with the region or else this file."
  (interactive "sOrca: ")
  (orca--run "orca.ask"
             `(:text ,text :uri ,(eglot-path-to-uri buffer-file-name)
               ,@(when (use-region-p)
                   `(:range (:start ,(eglot--pos-to-lsp-position (region-beginning))
                             :end ,(eglot--pos-to-lsp-position (region-end))))))))

(defun orca-keep () "Keep all of Orca's changes." (interactive) (orca--run "orca.keep"))
(defun orca-undo () "Undo all of Orca's changes." (interactive) (orca--run "orca.undo"))
(defun orca-redo () "Reverse the last undo." (interactive) (orca--run "orca.redo"))
(defun orca-undone () "Bring back a file that an undo replaced." (interactive) (orca--run "orca.undone"))
(defun orca-answer () "Show Orca's question, and answer it." (interactive) (orca--run "orca.answer"))
(defun orca-open () "Open Orca's last long answer." (interactive) (orca--run "orca.open"))
(defun orca-stop () "Stop Orca's run." (interactive) (orca--run "orca.stop"))

;; eglot's own prompt fills in the first choice, so a stray RET would approve.
(cl-defmethod eglot-handle-request ((_ orca-server) (_method (eql window/showMessageRequest))
                                    &key message actions &allow-other-keys)
  (let* ((enable-recursive-minibuffers t)
         (max-mini-window-height 0.8)
         (menu (seq-map-indexed (lambda (action index) (format "%d %s" (1+ index) (plist-get action :title))) actions))
         (typed (condition-case nil (read-string (format "%s\n%s: " message (string-join menu ", "))) (quit ""))))
    (and (string-match-p "\\`[1-9]\\'" typed) (nth (1- (string-to-number typed)) (append actions nil)))))

;; eglot reports typing only after a pause, and until then it would take an edit that was made for older text.
(cl-defmethod eglot-handle-request :around ((_ orca-server) (_method (eql workspace/applyEdit)) &key edit)
  (if-let* ((document (plist-get (elt (plist-get edit :documentChanges) 0) :textDocument))
            (buffer (orca--current-buffer (plist-get document :uri) (plist-get document :version))))
      (prog1 (cl-call-next-method)
        (with-current-buffer buffer (eglot--signal-textDocument/didChange)))
    '(:applied :json-false)))

;; Emacs saves Orca's edits itself. Otherwise your next save would ask about a file that has changed on disk.
(cl-defmethod eglot-client-capabilities ((_ orca-server))
  (plist-put (cl-call-next-method) :experimental '(:orca (:save t))))

(cl-defmethod eglot-handle-request ((_ orca-server) (_method (eql orca/editor/save)) &key uri version)
  (if-let* ((buffer (orca--current-buffer uri version)))
      (with-current-buffer buffer
        (let ((before-save-hook nil)) (save-buffer))  ; no formatter
        '(:saved t))
    '(:saved :json-false)))

;; Before your own save, the daemon brings in what a command has done to the file, so that Emacs need not ask.
(define-advice basic-save-buffer (:before (&rest _) orca)
  (when (and (cl-typep (eglot-current-server) 'orca-server) (not (verify-visited-file-modtime)))
    (let ((answer (eglot--request (eglot-current-server) :orca/editor/willSave
                                  `(:uri ,(eglot-path-to-uri buffer-file-name)))))
      (when (eq t (plist-get answer :isMerged)) (set-visited-file-modtime)))))

;; eglot leaves a path that is not ASCII as bytes, which name no buffer once a command has replaced the file.
(define-advice eglot-uri-to-path (:filter-return (path) orca)
  (decode-coding-string (encode-coding-string path 'utf-8) 'utf-8))

(defun orca--current-buffer (uri version)
  "The buffer of URI, unless it has changed since VERSION."
  (with-current-buffer (find-buffer-visiting (eglot-uri-to-path uri))
    (eglot--signal-textDocument/didChange)
    (when (= version eglot--versioned-identifier)
      (set-visited-file-modtime)  ; the daemon has compared the file, and Emacs would ask about it
      (current-buffer))))

;; Typing in a buffer whose file a command has just changed is safe: the daemon merges the two.
(define-advice ask-user-about-supersession-threat (:before-until (&rest _) orca)
  (cl-typep (eglot-current-server) 'orca-server))
