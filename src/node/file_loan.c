#include "node/file_loan.h"

#include <endian.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdint.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACL_ATTRIBUTE "system.posix_acl_access"

/* In the order that the kernel demands. */
struct loan {
    struct posix_acl_xattr_header header;
    struct posix_acl_xattr_entry owner, borrower, group, mask, others;
};

static struct posix_acl_xattr_entry entry_of(uint16_t tag, uint16_t rights, uid_t id)
{
    return (struct posix_acl_xattr_entry){ htole16(tag), htole16(rights), htole32(id) };
}

bool file_lend(int file, uid_t user)
{
    const uint16_t rights = ACL_READ | ACL_EXECUTE;
    const uid_t nobody = (uid_t)ACL_UNDEFINED_ID;
    const struct loan loan = {
        .header = { htole32(POSIX_ACL_XATTR_VERSION) },
        .owner = entry_of(ACL_USER_OBJ, rights, nobody),
        .borrower = entry_of(ACL_USER, rights, user),
        .group = entry_of(ACL_GROUP_OBJ, 0, nobody),
        .mask = entry_of(ACL_MASK, rights, nobody),
        .others = entry_of(ACL_OTHER, 0, nobody),
    };
    return user == geteuid() || fsetxattr(file, ACL_ATTRIBUTE, &loan, sizeof(loan), 0) == 0 ||
           fchown(file, user, (gid_t)-1) == 0;
}

uid_t file_borrower(const char *path, const struct stat *status)
{
    struct loan loan;
    /* An ACL on a file that the user owns is the user's own word. */
    bool is_lent = status->st_uid == geteuid() &&
                   lgetxattr(path, ACL_ATTRIBUTE, &loan, sizeof(loan)) == sizeof(loan) &&
                   le16toh(loan.borrower.e_tag) == ACL_USER &&
                   le16toh(loan.borrower.e_perm) & le16toh(loan.mask.e_perm);
    return is_lent ? le32toh(loan.borrower.e_id) : status->st_uid;
}
